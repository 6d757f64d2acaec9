"""Risks in linking a VPC to an ACR Enterprise instance, and in removing that link."""

from collections.abc import Iterator

from gpupools.core.base.properties import known
from gpupools.core.clouds.ack.access import REGISTRY_LINK_TYPE
from gpupools.core.rules.changes import DISRUPTIVE_CHANGE, REFUSED_CHANGE
from gpupools.core.rules.rule import Found, note
from gpupools.review.before_after import Edit, ResourceState
from gpupools.review.risks.messages import because, risk_affecting


def _ends(link: ResourceState) -> object:
    """Return what a link joins, or None if the plan does not show that. A new VPC goes by its resource."""
    if link.resource is None or link.resource.type != REGISTRY_LINK_TYPE:
        return None
    vpc = link.props.get("vpcId")
    if not (vpc and known(vpc)):
        vpc = link.resource.dependencies.get("vpcId")
    ends = [link.props.get("instanceId"), link.props.get("moduleName"), vpc]
    return ends if all(ends) and known(ends) else None


def risks(edit: Edit) -> Iterator[Found]:
    """Yield a warning if a VPC loses its link to a registry, and an error if it would get a second one."""
    if edit.type != REGISTRY_LINK_TYPE or edit.goes_with_cluster:
        return
    instance = edit.step.resource.props.get("instanceId")
    registry = f"the registry {instance}" if known(instance) else "a registry"
    if edit.destroys:
        what = f"{edit.verb} the VPC's link to {registry}{because(edit)}"
        advice = "Without the link, no new pod can pull from that registry's VPC endpoint."
        yield risk_affecting(DISRUPTIVE_CHANGE, what, edit.hosted_pods, advice)
    elif edit.operation == "delete":
        yield note(
            f"The VPC stays linked to {registry}, as others in it may pull. Unlink it in ACR's console."
        )
    elif edit.operation == "create":
        ends = _ends(edit.new)
        if ends and any(other is not edit and _ends(other.new) == ends for other in edit.stacks.edits):
            yield REFUSED_CHANGE.found(
                f"links the VPC to {registry} twice. Remove one link, or set the registry's linkVpc: false."
            )
        way_out = " If pods pull from its public endpoint, set linkVpc: false." if edit.is_ours else ""
        yield note(f"This needs free VPC quota on {registry}, which is sold separately.{way_out}")
