"""The real programs of `make test-real`. To build them: cd tests && python -m engine.programs"""

import os
import re
from pathlib import Path

from gpupools.sandbox.go_programs import built
from gpupools.sandbox.simulation.addons import kueue

ARE_REAL = os.environ.get("GPUPOOLS_REAL") == "1"
MODULES = Path(__file__).parents[1] / "programs"


def engine_and_provider():
    version = re.search(r"pulumi/pkg/v3 (v\S+)", (MODULES / "pulumi" / "go.mod").read_text())[1]
    stamp = f"-X github.com/pulumi/pulumi/sdk/v3/go/common/version.Version={version}"
    return [
        built("pulumi", MODULES / "pulumi", "github.com/pulumi/pulumi/pkg/v3/cmd/pulumi", stamp),
        built("pulumi-resource-kubernetes", MODULES / "kubernetes", "."),
    ]


if __name__ == "__main__":
    print(os.pathsep.join(str(program.parent) for program in (*engine_and_provider(), kueue.program())))
