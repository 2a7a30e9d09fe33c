"""Each line of a deploy script gets the answer that `record.py` got from the real Airflow."""

import json
import shlex
import shutil
from pathlib import Path

import pytest
import yaml

HERE = Path(__file__).parent
# What these print is data. The other commands print messages, which are dagctl's own.
PRINT_DATA = ("get-value", "variables get", " state ", "tasks list", "next-execution", "-o plain")
# Of these keys only the presence is compared: they hold the real time, or what dagctl does not keep.
NOT_COMPARED = {"start_date", "end_date", "id", "triggering_user_name"}
# Airflow 3.3 prints the flag as it was before, and gives a triggered run the interval of the real time.
NOT_COMPARED_IN_3 = {
    "dags unpause": {"is_paused"},
    "dags trigger": {"data_interval_start", "data_interval_end"},
}


def rows(text, keys, ignored):
    found = ({key: "" if key in ignored else row[key] for key in keys} for row in yaml.safe_load(text))
    return sorted(found, key=str)


@pytest.mark.parametrize(
    "release",
    [pytest.param("2.11", marks=pytest.mark.integration), pytest.param("3.3", marks=pytest.mark.slow)],
)
def test_a_deploy_script_gets_airflows_answers(project, release):
    shutil.copy(HERE / "dags/orders.py", project.folder / "dags")
    project.write("dagctl.toml", f'compat = "airflow{release[0]}"')
    answers = json.loads((HERE / f"answers-{release}.json").read_text())
    assert [one["line"] for one in answers] == (HERE / f"deploy-{release}.sh").read_text().splitlines()
    differences = []
    for answer in answers:
        line, theirs = answer["line"], answer["stdout"]
        done = project.run(*shlex.split(line), code=None)
        ours = done.stdout.replace(str(project.folder), "PROJECT")
        if line.endswith(("-o json", "-o yaml")):
            # Where Airflow prints a sentence in place of no rows, dagctl still prints a list.
            theirs = "[]" if theirs.startswith("No ") else theirs
            keys = next(iter(yaml.safe_load(theirs)), {}).keys()
            ignored = NOT_COMPARED | ({"description"} if "pools" in line else set())
            if release == "3.3":
                ignored |= NOT_COMPARED_IN_3.get(" ".join(line.split()[1:3]), set())
            assert all(keys <= row.keys() for row in yaml.safe_load(ours)), line
            ours, theirs = rows(ours, keys, ignored), rows(theirs, keys, ignored)
        elif "-o plain" in line:
            ours, theirs = (sorted(map(str.split, text.splitlines())) for text in (ours, theirs))
        elif "tasks render" in line:
            ours, theirs = (text.split("\n\n")[0] for text in (ours, theirs))
        elif not any(words in line for words in PRINT_DATA):
            ours = theirs
        if (done.returncode, ours) != (answer["code"], theirs) or "Traceback" in done.stderr:
            differences.append(f"{line}\n{done.returncode} {ours}\n{answer['code']} {theirs}\n{done.stderr}")
    assert not differences, "\n".join(differences)
