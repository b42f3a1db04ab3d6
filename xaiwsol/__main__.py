from xaiwsol.cli.main import run

run()
