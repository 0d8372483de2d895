from pslpy.cli.main import run

run()
