load_from:
  - python_module:
      module_name: hiro_pipeline.definitions
      location_name: hiro
