"""Direct-wavelength models: least squares on a few columns. docs/glm.md has the procedure."""
