  <entry>
    <title>{{ item.title }}</title>
    <link rel="alternate" href="{{ item.link }}" />
    <id>{{ item.id }}</id>
    <published>{{ item.published }}</published>
    <updated>{{ item.updated }}</updated>
    <summary type="text">{{ item.summary }}</summary>
  </entry>
