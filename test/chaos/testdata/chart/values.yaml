image: a
