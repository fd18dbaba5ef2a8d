from zagent.cli import main

main(prog_name="zagent")
