"""What is known of each cell type: profiles, markers, and how the types relate."""
