"""Takes over an ACK cluster or node pool that already exists.

A component whose spec has `adopt` calls `lookup.adopt`. That finds the resource in the stack's state or in
the account, and makes a `Takeover` of its live properties. `cluster.compare_cluster` or `pool.compare_pool`
then goes through the keys that the author wrote, and records on the takeover each change to send and each
that the cloud cannot make in place. The latter become findings. Whatever the spec leaves out stays as it is.

`stack_file` goes the other way for `gpupools adopt`: it writes the config that describes the resources of an
exported state. Both directions read properties as config keys through `keys`.
"""
