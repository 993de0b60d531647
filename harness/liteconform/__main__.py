from liteconform.cli import main

main(prog_name="liteconform")
