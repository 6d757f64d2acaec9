"""The catalog knows instance types and GPU models, picks types for a pool, and lists them."""

import json

import pytest

from gpupools.cli.main import main
from gpupools.core.catalog.gpu_models import is_model
from gpupools.core.catalog.machines import AUTO_MODE_EXCLUDED, Catalog, family_of
from support import CCE, config, environment, message


def picked(gpu, cluster=None, **sections):
    declared = environment(config(cluster, {"p": {"gpu": gpu, "maxNodes": 1}}, **sections))
    assert not declared.invalid
    return [machine.name for machine in declared.pools["p"].facts.machines]


@pytest.mark.parametrize(
    ("name", "family"),
    [
        ("ecs.gn6v-c99g1.99xlarge", "gn6v"),
        ("ecs.gn8v-tee-4x.24xlarge", "gn8v-tee"),
        ("ecs.gn8v-4x.99xlarge", "gn8v"),
        ("ecs.ebmgn9ge-1.5t.96xlarge", "ebmgn9ge-1.5t"),
        ("ecs.vgn6i-m4-vws.xlarge", "vgn6i-vws"),
    ],
)
def test_family_of_a_size_that_the_catalog_lacks(name, family):
    assert family_of(name, "alicloud") == family


def test_names_alone_give_the_catalogs_family_for_every_whole_gpu_type():
    machines = [m for m in Catalog().machines("alicloud") if m.described and not m.note]
    assert len(machines) > 150
    assert [m.name for m in machines if family_of(m.name, "alicloud") != m.family] == [
        "ecs.gn8ga-256g.16xlarge"
    ]


@pytest.mark.parametrize(
    ("name", "model", "memory", "expected"),
    [
        ("v100", "V100", 16, True),
        ("Tesla-V100-SXM2-32GB", "V100", 32, True),
        ("Tesla-V100-SXM2-32GB", "V100", 16, False),
        ("NVIDIA-A10", "A100", 40, False),
        ("nvidia-t4", "T4", 16, True),
        ("GPU H", "GPU H-e", 141, False),
        ("rtx-5880", "RTX 5880", 48, True),
        ("L20", "L20N", 48, False),
    ],
)
def test_model_spellings(name, model, memory, expected):
    assert is_model(name, model, memory) is expected


def test_gpu_picks_single_gpu_types_smallest_first():
    assert picked({"models": ["A10"]}) == [
        "ecs.gn7i-c8g1.2xlarge",
        "ecs.gn7i-c16g1.4xlarge",
        "ecs.gn7i-c32g1.8xlarge",
        "ecs.gn7i-c48g1.12xlarge",
        "ecs.gn7i-c56g1.14xlarge",
    ]


def test_picks_stay_within_the_limit_and_cover_every_model_in_any_order():
    names = picked({"models": ["T4", "A10", "V100", "A100"]})
    assert len(names) == 10
    assert {Catalog().get(name, "alicloud").gpu_model for name in names} == {"T4", "A10", "V100", "A100"}
    assert names == picked({"models": ["A100", "V100", "A10", "T4"]})


def test_picks_leave_out_what_the_service_or_the_policy_refuses():
    assert "ecs.gn5i-c2g1.large" not in picked({"models": ["P4"]})
    assert not any("gn6i" in name for name in picked({"count": 1}, policy={"excludedFamilies": ["gn6i"]}))
    families = {family_of(name, "alicloud") for name in picked({"count": 1}, {"kind": "ack-auto"})}
    assert families and families.isdisjoint(AUTO_MODE_EXCLUDED)
    assert picked({"models": ["T4"]}, CCE)[0] == "pi2.2xlarge.4"


def test_a_model_that_auto_mode_cannot_have_is_an_error():
    values = config({"kind": "ack-auto"}, {"p": {"gpu": {"models": ["P100"]}, "maxNodes": 1}})
    assert "every P100 type" in message(values, "invalid-config")


def test_catalog_command_filters(capsys):
    assert main(["catalog", "--model", "A10", "--count", "1", "--max-price", "11", "--format", "json"]) == 0
    rows = json.loads(capsys.readouterr().out)
    assert [(row["instanceType"], row["hourlyPrice"]) for row in rows] == [
        ("ecs.gn7i-c8g1.2xlarge", 9.5326),
        ("ecs.gn7i-c16g1.4xlarge", 10.0934),
    ]
    assert main(["catalog", "--auto-mode", "--min-memory", "32", "--model", "V100"]) == 0
    table = capsys.readouterr().out
    assert "ecs.ebmgn6e.24xlarge" in table and "ecs.gn6e-" not in table and "Spare Cores" in table


def test_catalog_command_offers_the_nearest_model(capsys):
    assert main(["catalog", "--model", "V1OO"]) == 2
    assert "Did you mean V100?" in capsys.readouterr().err
