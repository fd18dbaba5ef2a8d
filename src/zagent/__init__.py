"""An agent that negotiates a talent's brand deals. Models talk; code decides."""
