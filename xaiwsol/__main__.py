from xaiwsol.cli.main import main

main(prog_name="xaiwsol")
