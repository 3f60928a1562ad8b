from semspace.workflows.cli import main

main()
