from fedcarbon.cli.main import main

raise SystemExit(main())
