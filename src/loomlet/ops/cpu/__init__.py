"""The tuned CPU path. `training.py` has each function of `ops/plain.py`, and `running.py` those that int8 needs."""
