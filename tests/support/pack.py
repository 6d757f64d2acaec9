"""Sends resources to the policy pack's own gRPC service, as the engine does."""

from pulumi.runtime import proto
from pulumi_policy import EnforcementLevel
from pulumi_policy.policy import _PolicyAnalyzerServicer

from gpupools.pack import policies


def analyze(links=None, **resources):
    """(where it ran, its level, the finding's first words) for each report."""
    service = _PolicyAnalyzerServicer("gpupools", "1", policies(), EnforcementLevel.ADVISORY)
    urns = {name: f"urn:pulumi:dev::app::{kind}::{name}" for name, (kind, _) in resources.items()}
    reports, stack = [], proto.AnalyzeStackRequest()
    for name, (kind, props) in resources.items():
        request = proto.AnalyzeRequest(type=kind, urn=urns[name], name=name)
        request.properties.update(props)
        reports += [("resource", report) for report in service.Analyze(request, None).diagnostics]
        seen = stack.resources.add(type=kind, urn=urns[name], name=name)
        for key, others in (links or {}).get(name, {}).items():
            seen.propertyDependencies[key].urns.extend(urns[other] for other in others)
    reports += [("stack", report) for report in service.AnalyzeStack(stack, None).diagnostics]
    return sorted(
        (
            where,
            proto.EnforcementLevel.Name(r.enforcementLevel).lower(),
            r.message.splitlines()[1].partition(":")[0],
        )
        for where, r in reports
    )
