from textkit.words import slug

assert slug("Café crème") == "cafe-creme"
assert slug("Über naïve señor") == "uber-naive-senor"
assert slug("Hello, World 2!") == "hello-world-2"
