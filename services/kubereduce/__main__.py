from kubereduce.cli import main

main(prog_name="kubereduce")
