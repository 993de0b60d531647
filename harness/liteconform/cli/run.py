from pathlib import Path

import click

from liteconform.cli import options
from liteconform.errors import InputError
from liteconform.support.files import require_writable


@click.command()
@options.runtimes
@options.keyword
@click.option("--full", is_flag=True, help="Run every case. By default only the core is run.")
@click.option(
    "--without",
    multiple=True,
    metavar="OPTION",
    help="Leave out an option on which a runtime always fails.",
)
@options.suite
@options.known
@click.option("--update-known", is_flag=True, help="Rewrite the known deviations to agree with a full run.")
@options.no_cache
@options.out
@options.jobs
@options.timeout
@options.memory
@click.option("--isolate", is_flag=True, help="Run every case alone, in a fresh process. This is slower.")
@click.option("--shard", metavar="I/N", help="Only every Nth case, from the Ith. `report` puts the shards together.")
@click.option("--shuffle", type=int, metavar="SEED", help="Run the cases in a random order.")
@click.option(
    "-v", "--verbose", is_flag=True, help="Print the matrix, and explain the failures that are on record too."
)
def run(
    runtimes: tuple[str, ...],
    keyword: str,
    full: bool,
    without: tuple[str, ...],
    suite: Path | None,
    known: Path | None,
    update_known: bool,
    no_cache: bool,
    out: Path | None,
    jobs: int | None,
    timeout: float | None,
    memory: int | None,
    isolate: bool,
    shard: str | None,
    shuffle: int | None,
    verbose: bool,
) -> None:
    """Judge the suite on real runtimes, and say how each of them did."""
    import random
    import shlex
    from functools import partial

    from liteconform.cli import again, common, show
    from liteconform.reports import findings, terminal
    from liteconform.reports.folder import claim_out
    from liteconform.reports.text import printable
    from liteconform.runtimes.spec import parse_runtimes
    from liteconform.suite.built import built
    from liteconform.suite.explore.trigger import find_triggers, leaving_out
    from liteconform.suite.gather import as_shard
    from liteconform.suite.load import selected
    from liteconform.suite.matrix import default_jobs
    from liteconform.suite.select import parse_shard, share
    from liteconform.suite.store import CaseStore
    from liteconform.suite.update_known import update_known as rewrite
    from liteconform.support.files import BUNDLED_KNOWN, IS_CHECKOUT

    specs, part = parse_runtimes(runtimes), parse_shard("1/1" if shard is None else shard)
    every = selected(suite, keyword)
    for name in without:
        every = leaving_out(every, name)
    listed = {entry.id: entry for entry in every if entry.core or full or keyword or update_known}
    if update_known and without:
        raise InputError("--update-known can't go with --without, since the cases are then not the suite's")
    if update_known and shard:
        raise InputError("--update-known can't go with --shard, since a shard sees only part of the evidence")
    if update_known and not known and (suite or not IS_CHECKOUT):
        raise InputError("--update-known needs --known DIR, a folder of your own to keep them in")
    claim_out(out)
    require_writable(known if update_known else None)
    ids = list(share([*listed], *part))
    if shuffle is not None:
        random.Random(shuffle).shuffle(ids)
    given = again.flags("run")
    with common.make_engine(known, not no_cache, timeout, memory) as engine:
        engine.warm_up(specs[: jobs or default_jobs()])  # those that the jobs will begin with
        cases = CaseStore(partial(built, listed[case_id]) for case_id in ids)
        whole_suite = not (keyword or without) and bool(known or not suite)
        finished = common.judge_all(
            "run",
            engine,
            cases,
            specs,
            lambda case: [*given, "-k", case.id],
            quickly=not isolate,
            jobs=jobs,
            selection=" ".join(filter(None, [keyword, *(f"without {name}" for name in without)])),
            core=len(listed) < len(every),
            whole_suite=whole_suite,
            out=out,
        )
        triggers = [] if finished.partial or update_known else [*find_triggers(engine, specs, finished, listed)]
    if part[1] > 1:
        finished = as_shard(finished, *part, lambda _: [*listed])

    for paragraph in terminal.news(finished, everything=verbose or len(listed) == 1):
        click.echo(paragraph + "\n")
    in_detail = bool(verbose or keyword or suite)
    for line in findings.unchecked_lines(finished, by_name=verbose) if in_detail else ():
        click.echo(line)
    show.overview(finished, with_matrix=in_detail)
    if update_known:
        click.echo("\n".join(rewrite(known or BUNDLED_KNOWN, finished)) or "The known deviations need no change.")
    rerun = ["liteconform", "run", *given, *["--full"] * full, *["-k", keyword] * bool(keyword)]
    steps = [
        f"{each.in_words()}\nTo run without it: {shlex.join([*rerun, '-r', str(each.spec), '--without', each.name])}"
        for each in triggers
    ]
    if not (steps or update_known):
        named = [word for name in runtimes for word in ("-r", name)]
        command = shlex.join([*rerun, *named, "--out", "report"])
        steps = [
            f"To see every result, open {out / 'index.html'} in a browser."
            if out
            else f"To see every result, run this and open report/index.html in a browser:\n  {command}"
        ]
    answer = printable("\n\n".join([terminal.in_short(finished), *steps]))
    common.finish(finished, out, lambda result: not result.ok and not update_known, answer=answer)
