"""The block, and the models built from it. A `forward` calls only `ops`."""
