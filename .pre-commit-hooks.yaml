- id: catalog-check
  name: catalog check
  description: Find faults in a model's vocabulary files.
  entry: catalog check
  # A model's files are checked together, so the hook takes folders, not the changed files.
  args: [.]
  pass_filenames: false
  language: python
  files: '(?i)\.(json|txt|jinja|model|spm|tiktoken|vocab|ya?ml|gguf|safetensors|bin)$'
