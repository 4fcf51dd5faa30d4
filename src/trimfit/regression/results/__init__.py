"""What a fit returns: numbers, intervals, notes, text and plots."""
