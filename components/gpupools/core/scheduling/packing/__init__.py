"""Packs all of a stack's workloads onto its pools, with every pool at its maximum.

How it works:

1. `per_workload` judges each workload alone, by arithmetic. What cannot fit even then is reported there, and
   is cut down to what does fit, so that its neighbours are not blamed.
2. `demand` turns each pod template into a size, a set of node types and constraints, and splits the
   templates into groups that share no pool and no constraint.
3. `search` looks for a `Layout` of each group's servers (the workloads that never end). It places the hardest
   templates first, each pod on the first node with room. If pods are left over, it tries other orders, and
   `local_search` empties and refills a few nodes at a time.
4. `whole_stack` then adds each rollout's spare pod and each Job to that layout, one at a time. `deadlock`
   lets the multi-node Jobs each take a part, and `order_sensitivity` tries other orders of arrival.

The work is limited by a count of steps (`effort`), never by the clock, and every random choice is seeded. So
one stack always gets one verdict. Where the steps run out, that verdict is `unchecked`.

What it proves: every placement in a layout is one that the scheduler's filters would allow, so a finished
layout shows that the pods can fit. A `Shortage`, which compares totals, shows that they cannot.

What it cannot prove:

- That there is no layout, when it finds none and the totals suffice. Bin packing is NP-hard, and the search
  is not exhaustive.
- That the cluster will reach the layout. The scheduler places pods as they come and moves none, and the
  autoscaler may buy another type or zone.
- That nodes are as large as it takes them to be. Their allocatable sizes are estimates.
"""
