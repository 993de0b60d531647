"""When each fault came and went."""

import json
from pathlib import Path

import pytest

from liteconform import Case
from liteconform.judging.known.entries import Deviation, read_known
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.suite.bisection.ranges import RangeSearch, Seen

ENTRY = {"id": "one", "title": "T", "component": "C", "when": {}, "verdict": "refused", "message": "use regular NMS"}
REGULAR = "regular-nms/every-class-is-processed"
SEEN = {"S": Seen.SHOWS, "r": Seen.RIGHT, "o": Seen.OTHER}


@pytest.mark.parametrize(
    ("history", "start", "found", "most_tries"),
    [
        ("SSSSSSSSS", 8, {"since": "0"}, 2),
        ("rrrSSSSSS", 8, {"since": "3", "came_after": "2"}, 5),
        ("oooSSSSSS", 8, {"since": "3"}, 5),
        ("rSSSSrrrr", 2, {"since": "1", "came_after": "0", "fixed_in": "5"}, 7),
        ("SSSoooooo", 0, {"since": "0", "fixed_in": "3", "replaced": True}, 5),
        ("SSSSSSSSr", 8, None, 1),
    ],
)
def test_the_ends_are_found_in_few_tries(history, start, found, most_tries):
    releases = [*map(str, range(len(history)))]
    entry = Deviation(**ENTRY, versions=[str(start)])
    search = RangeSearch(entry, RuntimeSpec.parse("mnn"), [Case("small", b"", ())], str(start))
    while wanted := search.wanted(releases):
        search.seen[wanted[0]] = SEEN[history[int(wanted[0])]]
    assert search.findings(releases, {each: each for each in releases}) == (
        {"measured_on": "small"} | found if found else {}
    )
    assert len(search.seen) <= most_tries


def write(keys):
    Path("known").mkdir(exist_ok=True)
    entry = ENTRY | {"when": None} | keys
    lines = [f"{key} = {json.dumps(value)}" for key, value in entry.items() if value is not None]
    Path("known/mnn.toml").write_text("\n".join(["[[deviation]]", "when = { use_regular_nms = true }", *lines]))
    return "-r", "mnn", "--known", "known"


@pytest.mark.parametrize(
    ("keys", "said", "unsaid"),
    [
        ({"versions": ["99"]}, "outside its measured range, which begins at 99", "NEW"),
        ({"versions": ["99"], "since": "50"}, "on record only for later releases (one)", "NEW"),
        ({"versions": ["99"], "since": "3.0"}, "1 failed as on record", "later releases"),
        ({"versions": ["3.6.1"], "fixed_in": "99"}, "Fixed in 99: upgrade.", "later releases"),
        ({"versions": ["3.6.1"], "fixed_in": "99", "replaced": True}, "1 failed as on record", "Fixed in"),
    ],
)
def test_a_result_says_where_it_stands_in_a_range(cli, keys, said, unsaid):
    output = cli("run", *write(keys), "-k", REGULAR)
    assert said in output
    assert unsaid not in output


def test_an_update_on_an_older_release_leaves_an_entry_alone(cli):
    arguments = write({"versions": ["99"]})
    assert "need no change" in cli("run", *arguments, "-k", REGULAR, "--update-known")


@pytest.mark.nightly
def test_the_command_records_a_range(cli):
    assert "1 of 1 ranges" in cli("ranges", *write({"versions": ["3.6.1"]}), "--from", "3.2.0")
    assert read_known(Path("known"), "mnn")[0].since == "3.2.0"
