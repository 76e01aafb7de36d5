"""On unmodified programs from the distribution, the totals agree with valgrind's."""

import re

import pytest

from live.children import Child
from live.harness import launch

pytestmark = pytest.mark.host

ROWS = (
    "create table t as with recursive n(i) as (select 1 union all select i + 1 from n where i < 20000) "
    "select i, printf('%0100d', i) as text from n; create index by_text on t(text);"
)

# Arguments and exit status. With a status other than 0, sqlite3 exits without closing its database.
PROGRAMS = {
    "sqlite3": ([":memory:", ROWS, ".exit 3"], 3),
    "perl": (["-e", 'our %h; $h{"key$_"} = [$_, "x" x 100] for 1 .. 10000'], 0),
    "cmake": (["-E", "capabilities"], 0),
}
ENV = {"LC_ALL": "C", "PERL_HASH_SEED": "0"}


@pytest.mark.parametrize("name", PROGRAMS)
def test_bytes_at_exit_match_valgrind_on_complete_stacks(name, tool):
    arguments, status = PROGRAMS[name]
    command = [tool(name), *arguments]
    options = ["--run-libc-freeres=no", "--run-cxx-freeres=no", "--undef-value-errors=no"]
    with Child([tool("valgrind"), *options, *command], ENV) as valgrind:
        assert valgrind.finish() == status
        expected = int(re.search(r"in use at exit: ([\d,]+) bytes", valgrind.stderr.text())[1].replace(",", ""))
    assert expected > 50_000

    report = launch(command, status=status, env=ENV)
    total, _ = report.live()
    assert total == pytest.approx(expected, rel=0.01)
    assert sum(stack["live_bytes"] for stack in report.stacks() if stack["complete"]) >= 0.99 * total
    assert report.lost() == {}
