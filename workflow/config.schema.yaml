$schema: https://json-schema.org/draft/2020-12/schema
description: >-
  The keys common to all studies. The studies' names and their own settings come from their rule
  files, and a notebook's parameters from its parameters cell.
type: object
additionalProperties: false
required: [scale, seed, repository, simulations, analyses, notebooks]
properties:
  scale: {enum: [tiny, quick, full]}
  seed: {type: integer, minimum: 0}
  repository: {type: string, pattern: "^([a-z+]+://[\\w.@:~%+/-]+)?$"}  # it is printed in commands
  simulations: {type: object}
  analyses: {type: object}
  notebooks: {type: object}

$defs:
  simulation:
    sizes: {type: array, items: {type: integer, minimum: 1}, minItems: 1, uniqueItems: true}
    replications:
      type: [object, integer]  # one number serves every scale
      minimum: 2
      additionalProperties: false
      required: [tiny, quick, full]
      properties:  # a Monte Carlo error needs two
        tiny: {type: integer, minimum: 2}
        quick: {type: integer, minimum: 2}
        full: {type: integer, minimum: 2}
    batch_size: {type: integer, minimum: 1}
