from gpu_matrix.cli import main

raise SystemExit(main())
