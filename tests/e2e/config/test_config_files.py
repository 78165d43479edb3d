"""The schema, the reference page and the shipped configs agree with the real loader."""

import json
import re
from pathlib import Path

import jsonschema  # type: ignore[import]
import pytest
import yaml  # type: ignore[import]

from support import DEMO_PLUGIN, REPOSITORY, Json, Outcome, run_program

SCHEMA = json.loads((REPOSITORY / "config/jobpool.schema.json").read_text())
VALIDATOR = jsonschema.Draft202012Validator(SCHEMA)
REFERENCE = (REPOSITORY / "docs/config.md").read_text()
DEFINITIONS = SCHEMA["$defs"]


def pool(**settings: Json) -> Json:
    return {"pools": {"p": settings}, "tasks": {}}


def task(**settings: Json) -> Json:
    return {"tasks": {"t": settings}}


def param(**settings: Json) -> Json:
    return task(shell="true", params={"p": settings})


def check(folder: Path, config: Json) -> Outcome:
    path = folder / "jobpool.yaml"
    path.write_text(config if isinstance(config, str) else json.dumps(config))
    return run_program("jobpoold", "--check", "--config", path, cwd=folder)


def offered(folder: Path, config: Json) -> set[str]:
    """What the loader lists in place of a word that is close to nothing it knows."""
    outcome = check(folder, config)
    assert outcome.status == 78
    return set(outcome.err.partition("use one of: ")[2].strip().split(", "))


def documented(heading: str) -> dict[str, str]:
    """The first two columns of the table under a heading."""
    section = re.split(r"\n#+ ", REFERENCE.partition(f"# {heading}\n")[2])[0]
    return dict(re.findall(r"^\| `(\w+)` \|([^|]*)\|", section, re.MULTILINE))


@pytest.mark.parametrize(
    "config, heading, schema",
    [
        ({"zzzz": 1}, "The daemon", SCHEMA),
        (pool(zzzz=1), "Pools", DEFINITIONS["pool"]),
        (task(zzzz=1), "Tasks", DEFINITIONS["task"]),
        (param(zzzz=1), "Params", DEFINITIONS["param"]),
        (
            task(shell="true", allow={"zzzz": 1}),
            "Access",
            DEFINITIONS["task"]["properties"]["allow"],
        ),
    ],
)
def test_loader_schema_and_reference_have_the_same_keys(
    scratch: Path, config: Json, heading: str, schema: Json
) -> None:
    assert offered(scratch, config) == set(schema["properties"]) == set(documented(heading))


def test_they_have_the_same_choices(scratch: Path) -> None:
    types = offered(scratch, param(type="zzzz"))
    assert types == set(DEFINITIONS["type"]["enum"]) == set(documented("Types"))
    for key in ("growth", "rejection"):
        choices = offered(scratch, pool(**{key: "zzzz"}))
        assert choices == set(DEFINITIONS["pool"]["properties"][key]["enum"])
        assert all(f"`{choice}`" in REFERENCE for choice in choices)


def test_the_documented_defaults_are_the_real_ones(scratch: Path) -> None:
    def defaults(heading: str) -> Json:
        cells = documented(heading).items()
        found = {key: re.match(r" `(\w+)`(, at .*| )$", cell) for key, cell in cells}
        return {key: match[1] for key, match in found.items() if match and key != "max_size"}

    plugin = {"plugin": DEMO_PLUGIN, "function": "noop"}
    spelt_out = {
        **defaults("The daemon"),
        "pools": {"default": defaults("Pools")},
        "tasks": {"t": {**defaults("Tasks"), **plugin, "params": {"p": defaults("Params")}}},
    }
    assert {"stop_timeout", "drain_timeout"} < set(spelt_out)
    implied = check(scratch, task(**plugin, params={"p": {}}))
    assert implied.status == 0
    assert check(scratch, spelt_out) == implied


@pytest.mark.parametrize(
    "text",
    [
        (REPOSITORY / "config/jobpool.yaml").read_text(),
        re.sub(r"(?m)^#(?! \w)", "", (REPOSITORY / "config/jobpool.yaml").read_text()),
        (REPOSITORY / "config/example.yaml")
        .read_text()
        .replace("../build/plugins/demo.so", DEMO_PLUGIN),
        *re.findall(r"```yaml\n(.*?)```", REFERENCE, re.DOTALL),
    ],
    ids=lambda text: str(text).split("\n")[1][:30],
)
def test_a_shipped_config_passes_both_and_so_does_its_effective_form(
    scratch: Path, text: str
) -> None:
    outcome = check(scratch, text)
    assert (outcome.status, outcome.err) == (0, "")
    VALIDATOR.validate(yaml.safe_load(text))
    VALIDATOR.validate(yaml.safe_load(outcome.out))
    assert check(scratch, outcome.out) == outcome


@pytest.mark.parametrize(
    "config",
    [
        {},
        {"tasks": {}, "max_history": 512},
        pool(max_size=0),
        pool(queue_capacity="lots"),
        pool(prestart="maybe"),
        task(),
        task(shell="true", command=["true"]),
        task(command="gzip -k x"),
        task(command=[]),
        task(shell="true", timeout=30),
        task(shell="true", restart_after=5),
        task(shell="true", params={"Name": "string"}),
        task(plugin=DEMO_PLUGIN),
        task(plugin=DEMO_PLUGIN, function="noop", in_process=True, cwd="/"),
    ],
    ids=json.dumps,
)
def test_a_bad_config_fails_both(scratch: Path, config: Json) -> None:
    outcome = check(scratch, config)
    assert (outcome.status, outcome.out) == (78, "")
    assert "jobpool.yaml:1: " in outcome.err
    assert not VALIDATOR.is_valid(config)


def test_field_case_02_check_warns_of_a_max_size_out_of_reach(scratch: Path) -> None:
    outcome = check(scratch, pool(core_size=1, max_size=8))
    assert outcome.status == 0
    assert "hardly ever" in outcome.err and "threads_first" in outcome.err
    assert yaml.safe_load(outcome.out)["pools"]["p"]["queue_capacity"] == 1_000_000
