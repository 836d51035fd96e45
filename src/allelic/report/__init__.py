"""Self-contained HTML reports: ``page`` renders them, and a module per command fills one."""
