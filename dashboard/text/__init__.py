"""The only ways in which anyone's text becomes markup. Each costs no more than in step with the text's length."""
