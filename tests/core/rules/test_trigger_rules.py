import pytest

from dagctl.core.model.states import State
from dagctl.core.rules.trigger_rules import BLOCK, GO, SKIP, TRIGGER_RULES, WAIT, judge

STATES = {"S": "success", "F": "failed", "U": "upstream_failed", "K": "skipped", "R": "removed", "n": "none"}
VERDICTS = {"go": GO, "..": WAIT, "sk": SKIP, "uf": BLOCK}
# Each column is a set of states above the cell: a letter of STATES for each.
TABLE = """
                              S  F  U  K  n  Sn Fn Un Kn SF SK FK SR KR
all_success                   go uf uf sk .. .. uf uf sk uf sk uf go sk
all_failed                    sk go go sk .. sk .. .. sk sk sk sk sk sk
all_done                      go go go go .. .. .. .. .. go go go go go
all_done_setup_success        go go go go .. .. .. .. .. go go go go go
all_done_min_one_success      go uf uf sk .. .. .. .. sk go sk sk go sk
all_skipped                   sk sk sk go .. sk sk sk .. sk sk sk sk go
one_success                   go uf uf sk .. go .. .. .. go go uf go sk
one_failed                    sk go go sk .. .. go go .. go sk go sk sk
one_done                      go go sk sk .. go go .. .. go go go go sk
none_failed                   go uf uf go .. .. uf uf .. uf go uf go go
none_failed_min_one_success   go uf uf sk .. .. uf uf .. uf go uf go sk
none_skipped                  go go go sk .. .. .. .. sk go sk sk go sk
always                        go go go go go go go go go go go go go go
"""
COLUMNS, *ROWS = map(str.split, TABLE.strip().splitlines())


@pytest.mark.parametrize("rule", TRIGGER_RULES)
def test_each_rule_gives_its_row(rule):
    [row] = [verdicts for name, *verdicts in ROWS if name == rule]
    found = {above: judge(rule, {State(STATES[letter]) for letter in above}) for above in COLUMNS}
    assert found == dict(zip(COLUMNS, map(VERDICTS.get, row), strict=True))
    assert judge(rule, set()) is GO
