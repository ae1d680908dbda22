"""The primitives on a PyTorch device. `backend.py` pairs each with the host's.

Every product is in float64. TF32 and autocast, which a caller may have switched on, touch only
narrower types, so results do not depend on PyTorch's settings and none has to be changed. No sum
is a scatter-add, whose order on a card differs from run to run.
"""
