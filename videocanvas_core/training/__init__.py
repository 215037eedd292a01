"""What any trainer needs: the objective, and random conditions drawn from a clip."""
