"""A team's stack keeps the platform's kubeconfig secret, and leaves in place what other stacks share."""

from gpupools import GpuDeployment, SharedCluster
from gpupools.stack.export import export_of
from support import config, deployment, environment, one, update


def shared_cluster():
    export = {**export_of(environment(config())), "clusterId": "c1"}
    return SharedCluster("platform", {"export": export, "kubeconfig": "plain text"})


def test_a_kubeconfig_that_is_given_in_clear_becomes_secret():
    secrecy = []

    def program():
        kubeconfig = shared_cluster().kubeconfig

        async def record(_):
            secrecy.append(await kubeconfig.is_secret())

        kubeconfig.apply(record)

    update(program)
    assert secrecy == [True]


def test_a_priority_class_outlives_the_stack_since_others_may_use_it():
    run = update(lambda: GpuDeployment("w", {"cluster": shared_cluster(), **deployment(priority="high")}))
    assert run.requests[one(run, "PriorityClassPatch").urn].retainOnDelete
