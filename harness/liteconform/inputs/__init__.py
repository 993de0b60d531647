"""What a model is given and what it gave elsewhere: photos, arrays, labels and captured outputs."""
