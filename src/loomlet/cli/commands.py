"""The commands. Each parses, calls the library and shows the result; imports wait so that help is instant."""

from typer import Typer

from . import attention, evaluating, generating, models, running, serving, training

app = Typer(
    help="Train, fine-tune and run your own Transformer on the machine you have.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

app.command()(training.demo)
app.command()(training.train)
app.command()(training.resume)
app.command()(evaluating.evaluate)
app.command()(running.translate)
app.command()(generating.generate)
app.command()(running.predict)
app.command()(running.embed)
app.command()(attention.attention)
app.command()(serving.serve)
app.command()(models.export)
app.command()(models.info)
