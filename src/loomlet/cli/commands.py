"""The commands. Each parses, calls the library and shows the result; imports wait so that help is instant."""

from collections.abc import Sequence

from typer import Typer

from . import attention, evaluating, generating, models, running, serving, training

COMMANDS = (
    training.demo, training.train, training.resume, evaluating.evaluate, running.translate, generating.generate,
    running.predict, running.embed, attention.attention, serving.serve, models.export, models.info,
)  # fmt: skip


def app_for(words: Sequence[str]) -> Typer:
    """With only the command that these arguments name, if they name one: each takes a while to set up."""
    app = Typer(
        help="Train, fine-tune and run your own Transformer on the machine you have.",
        callback=lambda: None,  # keeps it a group
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for command in [each for each in COMMANDS if each.__name__ in words[:1]] or COMMANDS:
        app.command()(command)
    return app
