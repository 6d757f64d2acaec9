import pulumi

from gpupools import GpuEnvironment

# from_config() exports the outputs clusterId, kubeconfig and gpupools, which ../team and ../attach read.
environment = GpuEnvironment.from_config()
# ../attach also needs the vSwitch ids, to add a pool of its own.
pulumi.export("vswitchIds", environment.cluster.network.nodes)
