"""Every decision that the master takes about files. Nothing here touches a disk, a network or a clock.

`core.Core` is the way in. What must outlive a master is `state.State`, changed only by `changes`; where the
copies are is learnt afresh from the chunkservers.
"""
