from allelic.cli import run

run()
