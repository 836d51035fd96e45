"""The parameters that EM fits, and their file. ``docs/model-caller.md`` gives the equations."""
