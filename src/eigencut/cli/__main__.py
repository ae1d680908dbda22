from eigencut.cli import main

raise SystemExit(main())
