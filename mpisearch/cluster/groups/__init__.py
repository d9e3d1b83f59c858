"""Two levels, for many ranks: rank 0 hands subtrees to leaders, and each shares them in its group.

Both levels run the same `Master`. To rank 0, a leader is one worker that takes many jobs.
"""
