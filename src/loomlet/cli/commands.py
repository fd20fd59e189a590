"""The commands. Each parses, calls the library and shows the result; imports wait so that help is instant."""

from click import Context, Group

from . import attention, evaluating, generating, models, running, serving, training, translating


class _Commands(Group):
    def invoke(self, ctx: Context) -> object:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            ctx.exit(130)  # as shells expect; click would make it 1

    def list_commands(self, ctx: Context) -> list[str]:
        return list(self.commands)  # unsorted


app = _Commands(
    help="Train, fine-tune and run your own Transformer on the machine you have.",
    commands=[
        training.demo, training.train, training.resume, evaluating.evaluate, translating.translate,
        generating.generate, running.predict, running.embed, attention.attention, serving.serve, models.export,
        models.info,
    ],
)  # fmt: skip
