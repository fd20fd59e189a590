"""Where and how precisely to compute."""

from typing import Annotated, Literal

from msgspec import Meta

from .schema import Section

Device = Literal["auto", "cpu", "cuda", "mps"]
Precision = Literal["auto", "int8", "int16", "bf16", "fp32"]


class Hardware(Section, frozen=True):
    device: Device = "auto"
    precision: Precision = "auto"
    threads: Annotated[int, Meta(ge=1, le=1024)] | None = None


def hardware_of(device: str | None, precision: str | None, threads: int | None) -> Hardware:
    return Hardware.checked({"device": device or "auto", "precision": precision or "auto", "threads": threads})
