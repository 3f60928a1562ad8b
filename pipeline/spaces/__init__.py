"""What all kinds of space share: fitting, placing, ranking and the questions."""
