"""What may leave a site, and how the sites' shares are pooled."""
