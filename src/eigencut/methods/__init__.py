"""The default method and the three published ones, each with the stages that only it uses."""
