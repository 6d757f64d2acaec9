"""What a stack needs of its cloud account, and the account stack that supplies it.

`checkAccount` compares a stack's `Needs` with the account's `Answers`, in `rules/`. The look-ups behind the
answers are made in `runtime/`, so everything here can be tested with plain data. `declaration.py`, `login.py`
and `rights.py` describe what `AckAccount` makes.
"""
