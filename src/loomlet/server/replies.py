"""Reading a request's fields, and writing JSON."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import from_json, to_json
from starlette.responses import Response

from loomlet.config.schema import given

from .limits import MOST_TEXTS

type Many[Item] = Annotated[list[Item], Field(max_length=MOST_TEXTS, fail_fast=True)]


class Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Fields(BaseModel):
    """Clients send fields of their own, which are ignored; null stands for the default."""

    model_config = ConfigDict(allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, fields: Any) -> Any:
        return given(fields) if isinstance(fields, dict) else fields

    @classmethod
    def of(cls, fields: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            problem = max(error.errors(), key=lambda each: (len(each["loc"]), each["type"] == "too_long"))
            raise Refusal(400, f"Invalid request: {problem['loc'][0]}: {problem['msg']}.") from None


def json_object(body: bytes) -> dict[str, Any]:
    try:
        fields = from_json(body, cache_strings=False)
    except ValueError as error:
        raise Refusal(400, f"The body is not valid JSON: {error}.") from None
    if not isinstance(fields, dict):
        raise Refusal(400, "The body must be a JSON object.")
    return fields


def reply(content: Any, status: int = 200) -> Response:
    return Response(to_json(content, inf_nan_mode="null"), status, media_type="application/json")


def error_reply(path: str, status: int, message: str) -> Response:
    """In OpenAI's form on its routes, and in LibreTranslate's on the others."""
    kind = {401: "authentication_error", 429: "rate_limit_error"}.get(status, "invalid_request_error")
    error = {"message": message, "type": kind, "param": None, "code": None} if path.startswith("/v1/") else message
    response = reply({"error": error}, status)
    response.headers.update({401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}.get(status, {}))
    return response
