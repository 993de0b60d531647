import click


@click.command()
def runtimes() -> None:
    """List the runtimes, where each comes from, and their settings."""
    from tabulate import tabulate

    from liteconform.files import cache_root
    from liteconform.runtimes import environments
    from liteconform.runtimes.catalog import adapters

    rows = []
    for name, adapter in adapters().items():
        settings = "\n".join(
            f"{key}={'|'.join(map(str, dict.fromkeys([setting.default, *setting.choices])))}"
            for key, setting in adapter.valid_settings.items()
        )
        rows.append([name, *environments.whereabouts(adapter), settings])
    click.echo(tabulate(rows, ["runtime", "version", "from", "settings (default first)"], disable_numparse=True))
    click.echo(f"\nEnvironments and conversions are kept in {cache_root()}")
