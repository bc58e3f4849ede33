"""Which task runs where and when. Pure: events and the time go in, instructions come out."""
