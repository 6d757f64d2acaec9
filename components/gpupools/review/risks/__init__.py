"""What a change puts at risk, with a file for each feature.

A feature's `risks(edit)` looks at one step of the plan and yields a `Found` for each risk in it. `changes.py`
lists those functions. `policy.py` compares the two stacks as a whole instead, and `infrastructure.py` and
`messages.py` hold what the other files share.
"""
