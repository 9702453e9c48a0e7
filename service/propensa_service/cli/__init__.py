"""The `propensa` command. Each command imports what it needs when it runs, so that start-up is quick."""

import typer

from propensa_service.cli import admin, analyze, servers, simulate

app = typer.Typer(
    help="Tells a college whether an intervention worked.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # those would print local variables, and with them student rows
)
for command in (
    analyze.analyze,
    simulate.simulate,
    servers.serve,
    servers.worker,
    admin.migrate,
    admin.backup,
    admin.openapi,
):
    app.command()(command)
app.add_typer(admin.keys, name="keys")


def main() -> None:
    app()
