"""Where the Snakefile, rules and templates lie: in a wheel below the package, else above it."""

from pathlib import Path

PACKAGE = Path(__file__).parent
WORKFLOW = PACKAGE / "workflow" if (PACKAGE / "workflow").is_dir() else PACKAGE.parents[1]
