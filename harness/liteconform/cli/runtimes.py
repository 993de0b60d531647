import click

from liteconform.errors import HarnessError


@click.command()
@click.option(
    "--remove",
    multiple=True,
    metavar="WHAT",
    help="Delete from the cache: NAME==VERSION, NAME for all its versions, conversions, cases or all. Repeatable.",
)
def runtimes(remove: tuple[str, ...]) -> None:
    """List the runtimes and their settings, and what is cached and how large it is."""
    from rich.filesize import decimal
    from tabulate import tabulate

    from liteconform.runtimes import inventory
    from liteconform.runtimes.catalog import adapter_named, runtime_names
    from liteconform.support.files import cache_root

    for what in remove:
        click.echo(f"Removed {', '.join(inventory.remove(what)) or 'nothing'}")
    if remove:
        return
    rows = []
    for name in runtime_names():
        try:
            adapter = adapter_named(name)
        except HarnessError as error:
            rows.append([name, "", str(error), ""])
            continue
        settings = "\n".join(
            f"{key}={'|'.join(map(str, dict.fromkeys([setting.default, *setting.choices])))}"
            for key, setting in adapter.valid_settings.items()
        )
        rows.append([name, *inventory.whereabouts(adapter), settings])
    click.echo(tabulate(rows, ["runtime", "version", "from", "settings (default first)"], disable_numparse=True))
    click.echo(
        f"\nEach also takes python=PATH and ssh=HOST, and most take cpu=cortex-a76.\n\nThe cache is {cache_root()}"
    )
    held = [(name, kind, decimal(size)) for name, kind, size in inventory.cached()]
    click.echo(tabulate(held, tablefmt="plain", disable_numparse=True) or "It is empty.")
